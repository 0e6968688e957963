"""SetFit (Tunstall et al. 2022), for auto_rivals.py."""

import json
from pathlib import Path

from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

STEPS = 500  # its default is every pair of texts once, which takes days on thousands of them

task = json.loads(Path("task.json").read_bytes())
model = SetFitModel.from_pretrained(task["encoder"])
model.model_body.max_seq_length = 128
arguments = TrainingArguments(max_steps=STEPS, report_to="none", save_strategy="no")
train = Dataset.from_dict({"text": task["texts"], "label": task["labels"]})
Trainer(model=model, args=arguments, train_dataset=train).train()
predicted = [int(label) for label in model.predict(task["test_texts"])]
Path("predicted.json").write_text(json.dumps(predicted))
