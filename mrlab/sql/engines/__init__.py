"""Three engines for one plan. They share the operators, and differ in intermediate storage and recovery."""
