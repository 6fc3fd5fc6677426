"""The jobs that quality is measured for, each built on one `Assessor`."""
