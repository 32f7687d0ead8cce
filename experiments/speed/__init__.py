"""Speed and memory beside other SVM solvers, on generated videos of MED's shape."""
