"""Run and sweep folders: what they hold, who owns them, and their earlier formats."""
