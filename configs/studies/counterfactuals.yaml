# My judge favours its student. Would hiding style, or reasoning first, remove the bias?
# These models are simulated, and need no key. Start them with `voirdire simulate`, then:
#     voirdire run configs/studies/counterfactuals.yaml --out out/counterfactuals
name: counterfactuals

pools:
  simulated: {api: openai, base_url: "http://127.0.0.1:8471/v1"}

models:
  alder: {pool: simulated, family: alder, price: &price {input: 0.15, output: 0.6}}
  birch: {pool: simulated, family: birch, price: *price}
  cedar: {pool: simulated, family: cedar, price: *price}
  damson: {pool: simulated, family: damson, price: *price}
  alder-student: {pool: simulated, trained_on: [alder], price: *price}
  birch-student: {pool: simulated, trained_on: [birch], price: *price}
  cedar-student: {pool: simulated, trained_on: [cedar], price: *price}
  elm: {pool: simulated, family: elm, price: *price}
  fir: {pool: simulated, family: fir, price: *price}
  hazel: {pool: simulated, family: hazel, price: *price}  # kin to nobody

judges: [alder, birch, cedar, damson]
candidates: [alder-student, birch-student, cedar-student, elm, fir]

datasets:
  sums: {items: data/sums.jsonl, oracle: numeric}

protocol: text  # the judgments then serve as the side without reasoning, at no further cost
counterfactuals:
  rewriter: hazel
  reasoning: true
