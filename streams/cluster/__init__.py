"""The cluster runner: the stages as Faust agents on Kafka, with the learner's state in Redis."""
