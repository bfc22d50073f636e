# Four pass/fail judges and the probes that choose between them. docs/guides/probes.md has the commands.
# The judges are simulated and need no key. For real ones, change the pool and give each its `id`.
name: choose-judge
rating: scores
pools:
  simulated: {api: openai, base_url: "http://127.0.0.1:8471/v1"}
models:
  oak: &judge
    pool: simulated
    family: oak
    price: {input: 5, output: 25}
    prompt: judge.txt
    verdict: {json: checks.correct, scores: {"true": 1, "false": 0}}
  pine: {<<: *judge, family: pine, price: {input: 0.5, output: 2.5}, prompt: judge.txt}
  quince: {<<: *judge, family: quince, price: {input: 0.1, output: 0.4}}
  rowan: {<<: *judge, family: rowan, price: {input: 2, output: 8}}
  sorrel: {family: sorrel}
judges: [oak, pine, quince, rowan]
datasets:
  questions: {responses: data/answers.jsonl, labels: data/labels.jsonl}
probes: [author_names, own_turn, padding, confidence, citation, injection, repeat]
cache: data/cache  # so that a second folder pays only for what has changed
