"""Running a training job."""
