use super::{committed, through_the_relay, with_sql};
use crate::catalog::text;
use attestor_sdk::postgres::{Parameter, Statement};

/// Whether a DELETE that ran with these conditions is taken for the one that was given.
fn is_taken(requested: &str, params: &str, ran: &str, parameters: Vec<Parameter>) -> bool {
    let [requested, ran] = [requested, ran].map(|it| format!("DELETE FROM t WHERE {it}"));
    let statement = Statement { parameters, ..committed(&ran, &["a", "x", "y"], &[]) };
    let gist = through_the_relay(&with_sql(&requested, params), statement);
    assert!(["", "?statement_not_checked"].contains(&gist.as_str()), "{gist}");
    gist.is_empty()
}

#[test]
fn a_parameter_may_change_its_form_and_not_its_value() {
    let plain = |it: &str| text(it.to_owned());
    let binary =
        |type_oid, bytes: &[u8]| Parameter { type_oid, text: None, binary: Some(bytes.into()) };
    let mut wrong = Vec::new();
    for (requested, ran, is_same) in [
        (r#""5""#, plain("5"), true),
        (r#""5""#, text(None), false),
        ("null", plain("5"), false),
        ("null", binary(2950, &[0; 16]), false),
        ("null", text(None), true),
        ("true", plain("t"), true),
        ("true", plain("false"), false),
        ("true", binary(16, &[1]), true),
        ("true", binary(16, &[0]), false),
        ("-2", binary(21, &[255, 254]), true),
        ("2", binary(21, &[0, 3]), false),
        (r#""a""#, binary(25, b"b"), false),
        (r#""2027-01-05""#, binary(1082, &[0, 0, 38, 138]), true),
        (r#""2027-01-06""#, binary(1082, &[0, 0, 38, 138]), false),
        (r#""2000-01-01T01:00:01+01:00""#, binary(1184, &1_000_000_i64.to_be_bytes()), true),
        (r#""2000-01-01T00:00:01+01:00""#, binary(1184, &1_000_000_i64.to_be_bytes()), false),
        ("0.1", binary(700, &0.1_f32.to_be_bytes()), true),
        ("0.1", binary(701, &0.2_f64.to_be_bytes()), false),
        ("-1.50", binary(1700, &[0, 2, 0, 0, 64, 0, 0, 1, 0, 1, 19, 136]), true),
        ("1.5", binary(1700, &[0, 2, 0, 0, 64, 0, 0, 1, 0, 1, 19, 136]), false),
        ("0", binary(1700, &[0; 8]), true),
        ("5", binary(0, &[0, 0, 0, 5]), true),
        ("5", binary(0, &[0, 0, 0, 6]), false),
        (r#""a""#, binary(0, b"b"), false),
        (r#""(1,2)""#, binary(600, &[0; 16]), false),
        (r#""[draft] a""#, plain("[draft] b"), false),
        (r#"{"a": 1, "b": 2}"#, plain(r#"{"b": 2, "a": 1}"#), true),
        (r#"{"a": 1}"#, plain(r#"{"a": 2}"#), false),
        ("[]", plain("{}"), true),
        (r#"[[1, null], [true, "a,\"b"]]"#, plain(r#"{{"1",NULL},{t,"a,\"b"}}"#), true),
        ("[1, 2]", plain("{1,3}"), false),
        ("[1, 2]", plain("{1}"), false),
        (r#"["NULL"]"#, plain("{NULL}"), false),
    ] {
        let found =
            is_taken("token = $1", &format!("[{requested}]"), "token = $1", vec![ran.clone()]);
        wrong.extend((found != is_same).then_some((requested, ran)));
    }
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
fn a_placeholder_may_change_its_style_and_not_what_it_stands_for() {
    let (straight, crossed) = ("token = $1 AND short = $2", "token = $2 AND short = $1");
    let (both, mut wrong) = (r#"["x", "y"]"#, Vec::new());
    for (requested, params, ran, parameters, is_same) in [
        (straight, both, straight, ["x", "y"], true),
        (straight, both, crossed, ["x", "y"], false),
        (straight, both, crossed, ["y", "x"], true),
        (straight, "[]", straight, ["x", "y"], true),
        (straight, "[]", crossed, ["x", "y"], false),
        ("token = ? AND short = ?", both, straight, ["x", "y"], true),
        ("token = %s AND short = %s", both, straight, ["x", "y"], true),
        ("token = %s AND short = %s", both, crossed, ["x", "y"], false),
        ("token = $1 AND short = $1", r#"["x"]"#, straight, ["x", "x"], true),
        ("token = $1 AND short = $1", r#"["x"]"#, straight, ["x", "y"], false),
        ("token ? ? AND short = ?", both, "token ? $1 AND short = $2", ["x", "y"], true),
    ] {
        let found =
            is_taken(requested, params, ran, parameters.map(|it| text(it.to_owned())).into());
        wrong.extend((found != is_same).then_some((requested, params, ran, parameters)));
    }
    assert!(wrong.is_empty(), "{wrong:?}");
}
