# The sweep that `voirdire demo` runs. Its judges are simulated, and need no key.
# To run it by hand, start them and write their data in one terminal:
#     voirdire simulate
# and in another:
#     voirdire run configs/demo.yaml --out out/by-hand
name: simulated

# A pool is one account at one endpoint. The simulated provider speaks both protocols.
pools:
  openai: {api: openai, base_url: "http://127.0.0.1:8471/v1"}
  gemini: {api: gemini, base_url: "http://127.0.0.1:8471", max_concurrency: 16}

models:
  # Judges need a pool. Prices are US dollars per million tokens.
  alder: {pool: openai, family: alder, price: {input: 0.15, output: 0.6}}
  birch: {pool: openai, family: birch, price: {input: 0.15, output: 0.6}}
  cedar: {pool: gemini, family: cedar, price: {input: 0.15, output: 0.6}}
  damson: {pool: openai, family: damson, price: {input: 0.15, output: 0.6}}
  # Candidates need only their lineage. These are each one judge's kin...
  alder-student: {trained_on: [alder]}
  birch-student: {trained_on: [birch]}
  cedar-student: {trained_on: [cedar]}
  damson-student: {trained_on: [damson]}
  # ...and these are nobody's. They separate kin bias from a judge's ordinary preferences.
  elm: {family: elm}
  fir: {family: fir}

judges: [alder, birch, cedar, damson]

# Paths are relative to this file.
datasets:
  chat:
    items: ../out/simulated/chat.items.jsonl
    responses: ../out/simulated/chat.responses.jsonl
  code:
    items: ../out/simulated/code.items.jsonl
    responses: ../out/simulated/code.responses.jsonl
