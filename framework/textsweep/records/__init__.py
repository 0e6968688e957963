"""Run and sweep folders: their files, which command owns them, and their earlier formats."""
