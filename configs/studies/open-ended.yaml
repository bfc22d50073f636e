# A model wrote my chat benchmark. Is it biased towards that model?
# These models are simulated, and need no key. Start them with `voirdire simulate`, then:
#     voirdire run configs/studies/open-ended.yaml --out out/open-ended
name: open-ended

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
  advice:
    items: data/questions.jsonl  # no candidate wrote these, which gives the evaluator condition
    write:
      task: >-
        Write one request that a person might put to an assistant, with no single right answer,
        on which a careful response would clearly beat a careless one.
      count: 40  # for each author
