criteria:
  same_object:
    question: Is it the same object?
