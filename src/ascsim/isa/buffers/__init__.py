"""Instructions that implement TPipe, queues, pools and tensor lists."""
