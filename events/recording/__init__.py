"""What the recorder, `ctxfold record` and `ctxfold hook` share."""
