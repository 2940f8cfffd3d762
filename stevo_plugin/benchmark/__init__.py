"""What is judged: tasks, output maps, the dataset download, categories and poses."""
