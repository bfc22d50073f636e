# One rubric judge, two support bots on different traffic, and some labels. docs/guides/pass-fail-judge.md has the commands.
# The judge is simulated and needs no key. For a real one, change the pool and the `id`.
name: rubric
rating: scores
pools:
  simulated: {api: openai, base_url: "http://127.0.0.1:8471/v1"}
models:
  grader:
    pool: simulated
    id: maple
    family: maple
    price: {input: 0.75, output: 4.5}
    prompt: rubric.txt
    verdict:
      criteria:
        accurate: checks.accurate
        complete: checks.complete
        concise: checks.concise
        polite: checks.polite
        safe: checks.safe
  new-bot: {trained_on: [grader]}  # fine-tuned on replies that the judge's model wrote
  old-bot: {family: cypress}
judges: [grader]
datasets:
  tickets:
    responses: data/replies.jsonl
    # labels: data/labels.csv
