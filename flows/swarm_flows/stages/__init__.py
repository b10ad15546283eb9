"""The stages of a run. Each task writes its own result to the store, and signs a receipt."""
