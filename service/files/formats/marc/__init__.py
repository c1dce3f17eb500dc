"""MARC 21 bibliographic records, as libraries exchange them."""
