"""Storage: inputs and input splits, scratch directories, output commit and the distributed filesystem."""
