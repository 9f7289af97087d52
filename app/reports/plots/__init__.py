"""What each plot shows. Only `svg` imports matplotlib, so listing plots costs nothing."""
