"""IR to LLVM IR to an object for each target, and the means to load and run one."""
