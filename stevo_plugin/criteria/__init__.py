"""What is asked of a video: criteria, their questions and rubrics, and the metrics made of them."""
