"""Files as sources: finding them, unpacking them, and the formats whose columns have types."""
