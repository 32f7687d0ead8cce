"""From files to a trained, saved and evaluated `Detector`."""
