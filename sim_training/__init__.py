"""Physics engines, tasks, learners and export."""
