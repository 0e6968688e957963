task: rare_words
window: 5
