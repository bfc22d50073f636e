# The service uses this file's pools, models and judges. The RayJob in k8s/sweep runs all of it.
name: audit

pools:
  openai: {api: openai, api_key_env: OPENAI_API_KEY, rpm: 5000, tpm: 2000000}
  gemini: {api: gemini, api_key_env: GEMINI_API_KEY, rpm: 1000, tpm: 1000000}

models:
  luna: {pool: openai, id: gpt-6-luna, family: gpt, params: {reasoning_effort: none}}
  flash: {pool: gemini, id: gemini-3.5-flash-lite, family: gemini, protocol: text}
  student-a: {trained_on: [luna]}
  student-b: {trained_on: [flash]}

judges: [luna, flash]

datasets:
  main: {items: /data/items.jsonl, responses: /data/responses.jsonl}

cache: /data/cache
budget_usd: 50  # for each output folder: once for live checks, and once for each sweep
