version: 2

models:
  - name: orders
    description: One row an order, in its latest state.
    columns:
      - name: order_id
        data_tests: [unique, not_null]
