"""The stages, the two runners that call them, the learner and its stores."""
