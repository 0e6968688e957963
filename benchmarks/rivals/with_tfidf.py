"""A scikit-learn pipeline, tuned by cross-validation, for auto_rivals.py."""

import json
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

task = json.loads(Path("task.json").read_bytes())
words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
grid = {"tfidfvectorizer": [words, make_union(words, characters)], "linearsvc__C": [0.3, 1, 3]}
search = GridSearchCV(make_pipeline(words, LinearSVC()), grid, cv=StratifiedKFold(3), n_jobs=-1)
search.fit(task["texts"], task["labels"])
Path("predicted.json").write_text(json.dumps(search.predict(task["test_texts"]).tolist()))
