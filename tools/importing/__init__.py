"""Turn a URDF, as people publish them, into a description that skitter can simulate."""
