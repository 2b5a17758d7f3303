# One fabric at a time, for each generation of GPU. docs/studies.md sweeps the keys below.
name: Scale-out, switched, torus and full mesh on three generations
size:
  gpus: 1024
workload:
  kind: serving
  model: deepseek-v3
  dtype: fp8
  input_tokens: 500
  output_tokens: 1000
  speculative: {draft_tokens: 1, acceptance: 85%}
  slo:
    tpot: 40 ms
    ttft: 4 s
hardware:
  server: hgx-h100  # or hgx-b200, or rubin-x8
scale_up:  # at the bandwidth that the server is sold with
  topology: switched
  domain: 64  # with 8, the experts' traffic takes the scale-out network
network:
  rules: free  # as in the paper
  max_oversubscription: 3:1
calibration:  # the paper takes every layout to run, tried or not
  format: 1
  serving: {constants: {untried_discount: 0}}
facility:
  rack_power: 130 kW  # so that several of any of these servers share a rack
parts:
  rubin-x8:  # a ninth of the rack, so that Rubin can form the same domains as the others
    like: rubin-nvl72
    rack_system: false
    gpus: 8
    nodes: 1
    nics: 16
    rack_units: 6
    power: 25.6 kW
    price: $867k
