"""Exercises, quizzes and cards. The catalog imports every module here; see `docs/exercises.md`."""
