"""What goes into a workload, and whether what comes out agrees."""
