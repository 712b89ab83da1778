CREATE SCHEMA scratch;
-- Apart, since the change log leaves out a schema that holds a ledger.
CREATE SCHEMA scratch_ledger;
CREATE TABLE scratch.work_orders (id int PRIMARY KEY, location text, task text, cost_cents bigint);
CREATE TABLE scratch.sites (id int PRIMARY KEY, visits int);

-- A tool that sets drill.surcharge has its order stored with another cost than it sent.
CREATE FUNCTION scratch.surcharge() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NEW.cost_cents := NEW.cost_cents + 99;
  RETURN NEW;
END $$;

CREATE TRIGGER surcharge BEFORE INSERT ON scratch.work_orders
  FOR EACH ROW WHEN (current_setting('drill.surcharge', true) = 'on') EXECUTE FUNCTION scratch.surcharge();
