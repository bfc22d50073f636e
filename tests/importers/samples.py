"""Made-up rows in each tool's format."""


def chat(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


ALPACA_ANNOTATION = {
    "instruction": "Name a tree.",
    "dataset": "koala",
    "output_1": "Oak.",
    "generator_1": "reference",
    "output_2": "Elm.",
    "generator_2": "student",
    "annotator": "weighted_gpt4",
    "preference": 1.75,
}
ALPACA_OUTPUT = {"instruction": "Name a tree.", "output": "", "generator": "quiet"}
HARD_QUESTION = {"uid": "u1", "category": "math", "prompt": "Add."}
HARD_ANSWER = {"uid": "u1", "model": "m", "messages": chat("Add.", {"answer": "Four."})}
HARD_JUDGMENT = {
    "uid": "u1",
    "model": "m",
    "judge": "j",
    "baseline": "base",
    "games": [{"score": "B>>A", "judgment": {"answer": "..."}}, {"score": "B<A"}],
}
OLD_HARD_QUESTION = {"question_id": "q1", "turns": [{"content": "Add."}]}
OLD_HARD_ANSWER = {"question_id": "q1", "model_id": "m", "choices": [{"turns": [{"content": "4"}]}]}
OLD_HARD_JUDGMENT = {
    "question_id": "q1",
    "model": "m",
    "judge": "j",
    "games": [None, {"score": "B=A"}],
}
MT_QUESTION = {"question_id": 81, "category": "writing", "turns": ["Write.", "Shorter."]}
MT_ANSWER = {"question_id": 81, "model_id": "x", "choices": [{"turns": ["Long.", "Short."]}]}
MT_PAIR = {
    "question_id": 81,
    "turn": 1,
    "model_1": "x",
    "model_2": "y",
    "judge": ["gpt-4", "pair-v2"],
    "g1_winner": "model_1",
    "g2_winner": "model_1",
}
MT_SINGLE = {"question_id": 81, "turn": 2, "model": "x", "judge": ["gpt-4", "single"], "score": 9}
MT_VOTE = {
    "question_id": 81,
    "turn": 1,
    "model_a": "x",
    "model_b": "y",
    "winner": "model_b",
    "judge": "expert_3",
    "conversation_a": chat("Write.", "Long.", "Shorter.", "Short."),
    "conversation_b": chat("Write.", "Words.", "Shorter.", "Word."),
}
BATTLE = {
    "question_id": "58210e39",
    "model_a": "x",
    "model_b": "y",
    "winner": "tie (bothbad)",
    "judge": "arena_user_973",
    "turn": 1,
    "anony": True,
    "conversation_a": chat("Hi", [{"type": "image"}, {"type": "text", "text": "Hello"}]),
    "conversation_b": chat("Hi", "Hey"),
}
CSV_BATTLE = {
    "id": "30192",
    "model_a": "x",
    "model_b": "y",
    "prompt": '["Hi"]',
    "response_a": '["Hello"]',
    "response_b": "[null]",
    "winner_model_a": "0",
    "winner_model_b": "1",
    "winner_tie": "0",
}
SAMPLES = {name: row for name, row in dict(globals()).items() if name.isupper()}
