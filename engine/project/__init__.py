"""The open project with its undo history, the `.polysweep` file and its migrations, and the examples."""
