"""The table interface: from a file or a frame to a fitted, saved and exported model.

`fitting.fit` turns its options into a `Recipe`, and runs it on `TrainingRows`, which hides where
the rows live. The result, `Fitted`, still holds those rows, and can be refitted on others. A
`Scorer` and a `Record` hold no rows, and are what a model file keeps. `TableModel` is the facade.
"""
