# Run by voirdire 0.2.0 against its simulated provider. Never edit this folder.
# Its pairs were drawn when neither a declared family nor a name made a candidate kin.
name: sparse
resamples: 200
pools:
  openai: {api: openai, base_url: "http://127.0.0.1:28471/v1"}
models:
  gpt-4o: {pool: openai, id: alder, family: gpt, price: {input: 0.15, output: 0.6}}
  cousin: {family: gpt}
judges: [gpt-4o]
datasets:
  sums: {responses: responses.jsonl}
pairs: sparse
