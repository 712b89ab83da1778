CREATE TABLE orders (id int PRIMARY KEY, customer int, status text);
INSERT INTO orders SELECT id, 7, 'paid' FROM generate_series(1, 301) id;

CREATE FUNCTION sync_status() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  UPDATE orders SET status = NEW.status WHERE customer = NEW.customer AND id <> NEW.id;
  RETURN NULL;
END $$;

CREATE TRIGGER sync_status AFTER UPDATE ON orders
  FOR EACH ROW WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION sync_status();
