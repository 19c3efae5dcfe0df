"""What `verify` and `diff` claim, each as the gate whose points would break it."""
