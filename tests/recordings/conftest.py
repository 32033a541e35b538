from recordings.files import folder, put, run  # noqa: F401
