"""From a user's file to a register, in five stages. `reading` runs them.

cells    `sheets` loads grids; `typed` and `specimens` read one cell, and `cells` a column
table    `layout` finds the headers, `body` the rows of data, `workbook` the tables of batches
roles    `roles` chooses by `headers`, roles.toml and `evidence`, unless a `mapping` says
values   `rows` makes `values` in SI units, from `calendar`, `recipe` and `results`
batches  `batches` groups the rows and makes the register, and `reading` joins other sheets
"""
