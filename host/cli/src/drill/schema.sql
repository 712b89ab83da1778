CREATE SCHEMA scratch;
CREATE TABLE scratch.work_orders (id int PRIMARY KEY, location text, task text, cost_cents bigint);
CREATE TABLE scratch.sites (id int PRIMARY KEY, visits int);
INSERT INTO scratch.sites VALUES (1, 0);

-- A tool that sets drill.surcharge has its order stored with another cost than it sent.
CREATE FUNCTION scratch.surcharge() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NEW.cost_cents := NEW.cost_cents + 99;
  RETURN NEW;
END $$;

CREATE TRIGGER surcharge BEFORE INSERT ON scratch.work_orders
  FOR EACH ROW WHEN (current_setting('drill.surcharge', true) = 'on') EXECUTE FUNCTION scratch.surcharge();
