"""Motion and sensor models, and the front ends that turn raw data into observations."""
