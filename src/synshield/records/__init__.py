"""What a run leaves on disk: jobs and Python write it, and the report reads it. No torch."""
