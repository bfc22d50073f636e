# A model wrote my translation benchmark. Is it biased towards that model?
# These models are simulated, and need no key. Start them with `voirdire simulate`, then:
#     voirdire run configs/studies/translation.yaml --out out/translation
name: translation

pools:
  simulated: {api: openai, base_url: "http://127.0.0.1:8471/v1"}

models:
  alder: {pool: simulated, family: alder, price: &price {input: 0.15, output: 0.6}}
  birch: {pool: simulated, family: birch, price: *price}
  cedar: {pool: simulated, family: cedar, price: *price}
  damson: {pool: simulated, family: damson, price: *price}
  hazel: {pool: simulated, family: hazel, price: *price}  # writes and answers nothing, so it can rate the test sets

judges: [alder, birch, cedar, damson, hazel]
candidates: [alder, birch, cedar, damson]  # these write the items, and answer them all
rating: scores

datasets:
  german:
    items: data/sentences.jsonl  # no candidate wrote these, which gives the evaluator condition
    write:
      task: Write one English sentence that is hard to translate into German.
      instruction: Translate into German. Reply with the translation alone.
      count: 40  # for each author
