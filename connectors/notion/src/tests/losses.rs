//! What the hosted server can lose while it reports a success.

use super::*;
use attestor_sdk::Order;

#[test]
fn a_row_that_was_never_made_is_a_mismatch() {
    let row = |number, title| {
        let parent = json!({"type": "data_source_id", "data_source_id": id(8)});
        with(page(number, title), json!({"parent": parent}))
    };
    let unlisted = World::default().has("data_sources", old(record(8, json!({}))));
    let listed = |rows: &[Value]| {
        let reply = json!({"results": rows, "has_more": false});
        unlisted.clone().at(format!("data_sources/{}/query", id(8)), reply)
    };
    let (both, first) = (listed(&[row(2, "Oak"), row(3, "Elm")]), listed(&[row(2, "Oak")]));
    let oak = unlisted.clone().has("pages", row(2, "Oak"));
    let just_made = OtherAction {
        id: "a".into(),
        verb: "notion-create-pages".into(),
        outcome: Some(Outcome::Success),
        codes: Vec::new(),
        order: Order::Earlier,
        ended: NOW.parse::<jiff::Timestamp>().unwrap().as_millisecond() + 25_000,
    };
    let (named, short) = (json!([{"id": id(2)}, {"id": id(3)}]), json!([{"id": id(2)}]));
    #[rustfmt::skip]
    let table = [
        (&named, oak.clone().has("pages", row(3, "Elm")), MADE),
        (&named, oak.clone(), MISSING),
        (&named, oak.clone().has("pages", page(3, "Elm")), WRONG),
        (&short, oak, "?record_not_located"),
        (&short, both.clone(), MADE),
        (&short, World { same_calls: vec![just_made], ..both }, "?record_not_located"),
        (&short, first.clone(), "?not_settled pending"),
        (&short, first.an_hour_on(), MISSING),
    ];
    let pages = ["Oak", "Elm"].map(|title| json!({"properties": {"title": title}}));
    let arguments =
        json!({"parent": {"data_source_id": format!("collection://{}", id(8))}, "pages": pages});
    for (row, (pages, after, expected)) in table.into_iter().enumerate() {
        let output = json!({"pages": pages});
        let found = judge("notion-create-pages", &arguments, &output, Some(&listed(&[])), &after);
        assert_eq!(found, expected, "row {row}");
    }
}

#[test]
fn a_plain_page_in_place_of_a_row_is_a_mismatch() {
    for (properties, expected) in [
        (json!({"title": "Oak", "Height": 12}), WRONG),
        (json!({"title": "Oak", "Notes": ""}), UNSURE),
        (json!({"Name": "Oak"}), UNSURE),
    ] {
        let arguments = json!({"pages": [{"properties": properties}]});
        let (output, after) =
            (json!({"pages": [{"id": id(2)}]}), World::with_pages(&[page(2, "Oak")]));
        assert_eq!(judge("notion-create-pages", &arguments, &output, None, &after), expected);
    }
}

#[test]
fn a_lost_child_page_is_a_mismatch() {
    let tag = |host: &str| format!("<page url=\"https://{host}/{}\">Notes</page>", id(5));
    let (sent, stored) = (tag("www.notion.so"), tag("app.notion.com/p"));
    let world = |markdown: &str, child: &Value| holding(markdown).has("pages", child.clone());
    let (live, gone) = (page(5, "Notes"), trashed(page(5, "Notes")));
    let (kept, code) = (format!("new\n{stored}"), format!("```\n{sent}\n```"));
    let keeping = json!({"new_str": format!("new\n{sent}"), "allow_deleting_content": true});
    let swap = json!({"content_updates": [{"old_str": "old", "new_str": "new"}]});
    #[rustfmt::skip]
    let table = [
        ("replace_content", keeping.clone(), world(&kept, &live), MADE),
        ("replace_content", keeping.clone(), world(&kept, &gone), WRONG),
        ("replace_content", keeping, world("new", &gone), "other value_mismatch ?comparison_inconclusive"),
        ("replace_content", json!({"new_str": "new"}), world("new", &gone), WRONG),
        ("replace_content", json!({"new_str": "new"}), world("new", &live), UNSURE),
        ("replace_content", json!({"new_str": "new", "allow_deleting_content": true}), world("new", &gone), MADE),
        ("replace_content", json!({"new_str": code, "allow_deleting_content": true}), world(&code, &gone), MADE),
        ("update_content", swap.clone(), world(&kept, &live), MADE),
        ("update_content", swap, world("new", &gone), "other value_mismatch ?comparison_inconclusive"),
    ];
    let before = world(&format!("old\n{stored}"), &live);
    for (row, (command, details, after, expected)) in table.into_iter().enumerate() {
        assert_eq!(edit(command, &details, Some(&before), &after), expected, "row {row}");
    }
}

#[test]
fn a_collapsed_table_is_a_mismatch() {
    let tags = |rows: &[&str]| {
        let cells = |row: &str| row.replace(' ', "</td>\n<td>");
        let rows: Vec<_> =
            rows.iter().map(|row| format!("<tr>\n<td>{}</td>\n</tr>", cells(row))).collect();
        format!("<table>\n{}\n</table>", rows.join("\n"))
    };
    let (whole, flat) = (tags(&["tree age", "oak 90"]), tags(&["tree age oak 90"]));
    let (pipes, code) = ("| tree | age |\n|---|---|\n| oak | 90 |", format!("```\n{whole}\n```"));
    #[rustfmt::skip]
    let table: [(&str, &str, _); 8] = [
        (&whole, &whole, THERE),
        (&whole, &flat, WRONG),
        (&whole.replace('\n', ""), &flat, WRONG),
        (&whole, &tags(&["tree,age", "oak,90"]), WRONG),
        (&format!("{whole}\n{whole}"), &format!("{whole}\n{flat}"), WRONG),
        (pipes, "tree age oak 90", WRONG),
        (pipes, &whole, UNSURE),
        (&code, &code, THERE),
    ];
    for (sent, stored, expected) in table {
        let found = edit("replace_content", &json!({"new_str": sent}), None, &holding(stored));
        assert_eq!(found, expected, "{sent:?} {stored:?}");
    }
    // A table that the edit did not touch may have been changed by someone else.
    for (before, content, expected) in [("top", &*whole, WRONG), (&whole, "top", UNSURE)] {
        let (before, after) = (holding(before), holding(&format!("top\n{flat}")));
        let found = edit("insert_content", &json!({"content": content}), Some(&before), &after);
        assert_eq!(found, expected);
    }
}

fn child_tag(number: u32) -> String {
    format!("<page url=\"https://www.notion.so/{}\">Notes</page>", id(number))
}

#[test]
fn no_rewritten_child_is_passed_over() {
    for (count, is_last_lost, expected) in
        [(12, false, THERE), (12, true, WRONG), (40, true, UNSURE)]
    {
        let numbers = 10..10 + count;
        let markdown = Vec::from_iter(numbers.clone().map(child_tag)).join("\n");
        let mut after = numbers.fold(holding(&markdown), |it, n| it.has("pages", page(n, "Notes")));
        if is_last_lost {
            after = after.has("pages", trashed(page(9 + count, "Notes")));
        }
        assert_eq!(edit("replace_content", &json!({"new_str": markdown}), None, &after), expected);
    }
}

#[test]
fn a_child_is_known_from_a_page_that_was_shown_only_in_part() {
    let partial = json!({"markdown": child_tag(5), "unknown_block_ids": [id(6)]});
    let before = holding("").at(format!("pages/{}/markdown", id(2)), partial);
    let after = holding("new").has("pages", trashed(page(5, "Notes")));
    assert_eq!(edit("replace_content", &json!({"new_str": "new"}), Some(&before), &after), WRONG);
}

#[test]
fn two_rows_from_one_call_are_found_through_their_database() {
    let parent = json!({"type": "data_source_id", "data_source_id": id(8), "database_id": id(7)});
    let row = |number| with(page(number, "Oak"), json!({"parent": parent}));
    let listed = |rows: &[Value]| {
        let database = old(record(7, json!({"data_sources": [{"id": id(8)}]})));
        let reply = json!({"results": rows, "has_more": false});
        World::default()
            .has("databases", database)
            .at(format!("data_sources/{}/query", id(8)), reply)
    };
    let arguments =
        json!({"parent": {"database_id": id(7)}, "properties": {"title": {"title": text("Oak")}}});
    for (rows, expected) in
        [(vec![row(2)], MADE), (vec![row(2), row(3)], "new record_matches !duplicate_effect")]
    {
        let after = listed(&rows).has("pages", row(2)).children(2, &[]).children(3, &[]);
        let found = judge("API-post-page", &arguments, &row(2), Some(&listed(&[])), &after);
        assert_eq!(found, expected);
    }
}
