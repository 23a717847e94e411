"""What is measured on posterior draws: moments, peaks and flags."""
