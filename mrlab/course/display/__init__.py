"""HTML and widgets for feedback, quizzes, cards and progress. `markup` escapes all text."""
