// Inserts into the table that it is given in each way that JDBC can, and prints what came of each.

import java.io.StringReader;
import java.sql.*;
import java.util.*;
import java.util.concurrent.Callable;
import org.postgresql.core.BaseConnection;
import org.postgresql.util.PSQLException;

public class WithJdbc {
    public static void main(String[] arguments) throws Exception {
        String table = arguments[0];
        try (Connection db = DriverManager.getConnection(System.getenv("JDBC_URL"))) {
            BaseConnection own = db.unwrap(BaseConnection.class);
            PreparedStatement insert = db.prepareStatement("INSERT INTO " + table + " VALUES (?)");
            List<Callable<Object>> shapes = List.of(
                () -> db.createStatement().executeUpdate("INSERT INTO " + table + " VALUES (1)"),
                () -> {
                    insert.setInt(1, 2);
                    return insert.executeUpdate();
                },
                () -> {
                    for (int id = 3; id < 6; id++) {
                        insert.setInt(1, id);
                        insert.addBatch();
                    }
                    return Arrays.toString(insert.executeBatch());
                },
                () -> {
                    db.setAutoCommit(false);
                    try {
                        insert.setInt(1, 6);
                        int rows = insert.executeUpdate();
                        db.commit();
                        return rows;
                    } finally {
                        db.setAutoCommit(true);
                    }
                },
                () -> own.getCopyAPI().copyIn("COPY " + table + " FROM STDIN", new StringReader("7\n")));
            for (Callable<Object> work : shapes) {
                Object outcome;
                try {
                    outcome = work.call();
                } catch (SQLException error) {
                    var cause = (PSQLException) (error instanceof BatchUpdateException ? error.getNextException() : error);
                    var said = cause.getServerErrorMessage();
                    outcome = said.getSQLState() + " " + said.getMessage() + " " + said.getHint();
                }
                Object status = own.getTransactionState();
                ResultSet count = db.createStatement().executeQuery("SELECT count(*) FROM " + table);
                count.next();
                System.out.println(outcome + " " + status + " " + count.getInt(1));
            }
        }
    }
}
