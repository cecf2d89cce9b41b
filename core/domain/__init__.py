"""The data model: immutable values that all higher layers share."""
