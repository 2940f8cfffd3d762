"""What is asked: one module and rubric a criterion."""
