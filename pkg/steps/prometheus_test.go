package steps

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollout-gate/rollout-gate/pkg/endpoint"
)

func queryResult(kind, result string) string {
	return fmt.Sprintf(`{"status": "success", "data": {"resultType": %q, "result": %s}}`, kind, result)
}

func vector(values ...string) string {
	var samples []string
	for i, value := range values {
		samples = append(samples, fmt.Sprintf(`{"metric": {"i": "%d"}, "value": [1.5, %q]}`, i, value))
	}
	return queryResult("vector", "["+strings.Join(samples, ",")+"]")
}

func TestPrometheusPassesOnlyOnNumbersThatMeetTheCondition(t *testing.T) {
	const below, other = "condition: {operator: LessThan, value: '0.1'}", "condition: {operator: NotEqual, value: '1'}"
	for name, c := range map[string]struct {
		fields     string
		status     int
		body, want string
	}{
		"every series":        {below, 200, vector("0", "0.09"), "True"},
		"not every series":    {below, 200, vector("0", "0.51234", "+Inf"), `False got 0.51 for {i="1"}, want less than 0.1, and 1 more`},
		"a near miss":         {"condition: {operator: AtMost, value: '0.1'}", 200, vector("0.1004"), `False got 0.1004 for {i="0"}, want at most 0.1`},
		"a count":             {below, 200, vector("123"), `False got 123 for {i="0"}, want less than 0.1`},
		"a scalar":            {below, 200, queryResult("scalar", `[1, "2"]`), "False got 2, want less than 0.1"},
		"NaN":                 {other, 200, vector("0", "NaN"), `Unknown got NaN for {i="1"}, want anything but 1`},
		"NaN and a failure":   {other, 200, vector("NaN", "1"), `False got 1 for {i="1"}, want anything but 1`},
		"empty":               {below, 200, vector(), "Unknown the result is empty, want less than 0.1"},
		"empty fails":         {below + ", emptyResult: Fail", 200, vector(), "False the result is empty, want less than 0.1"},
		"empty passes":        {below + ", emptyResult: Pass", 200, vector(), "True"},
		"no result at all":    {below + ", emptyResult: Pass", 200, `{"status": "success", "data": {"resultType": "vector"}}`, "Unknown the answer isn't a Prometheus query result"},
		"a partial result":    {below + ", emptyResult: Pass", 200, `{"warnings": ["a store is down"], ` + vector()[1:], "Unknown the result comes with a warning: a store is down"},
		"one that is too low": {other, 200, `{"warnings": ["PromQL info: x", "a store is down"], ` + vector("1")[1:], "Unknown the result comes with a warning: a store is down"},
		"marked as partial":   {below, 200, `{"isPartial": true, ` + vector("0")[1:], "Unknown the result is partial"},
		"marked as whole":     {below, 200, `{"isPartial": false, ` + vector("0")[1:], "True"},
		"with a remark":       {below, 200, `{"warnings": ["PromQL info: metric might not be a counter"], ` + vector("0")[1:], "True"},
		"a histogram":         {below, 200, queryResult("vector", `[{"metric": {}, "histogram": [1, {}]}]`), "Unknown the result isn't a number"},
		"a range":             {below, 200, queryResult("matrix", `[]`), `Unknown the result is of type "matrix", not a vector or a scalar`},
		"a bad query":         {below, 400, `{"status": "error", "errorType": "bad_data", "error": "parse error"}`, "Unknown the query failed (bad_data): parse error"},
		"an outage":           {below, 503, vector("0"), "Unknown the answer is 503 Service Unavailable"},
		"a login page":        {below, 200, "<html>", "Unknown the answer isn't a Prometheus query result"},
	} {
		t.Run(name, func(t *testing.T) {
			l := serve(t, answering(c.status, c.body))
			askScene(t, "prometheus", fmt.Sprintf("url: '%s', query: up, %s", l.URL, c.fields), l.URL).want(l.says(c.want))
			wantEqual(t, l.last().RequestURI, "/api/v1/query?query=up")
		})
	}
}

func TestPrometheusNamesItsTenantOnlyIfItHasOne(t *testing.T) {
	for field, want := range map[string]string{"tenant: team-a": "[team-a]", "": "[]"} {
		l := serve(t, answering(200, vector("1")))
		askScene(t, "prometheus", fmt.Sprintf("url: '%s', query: up, condition: {operator: Equal, value: '1'}, %s", l.URL, field), l.URL).want("True")
		wantEqual(t, fmt.Sprint(l.last().Header.Values("X-Scope-OrgID")), want)
	}
}

func TestPrometheusOperatorsAsAValueRises(t *testing.T) {
	for operator, want := range map[string]string{
		"LessThan": "TFF", "AtMost": "TTF", "Equal": "FTF", "NotEqual": "TFT", "AtLeast": "FTT", "GreaterThan": "FFT",
	} {
		s := askScene(t, "prometheus", "service: {namespace: mon, name: prom, port: 9090}, query: up, condition: {value: '1', operator: "+operator+"}")
		api := s.apiServer(inTurn(answering(200, vector("0")), answering(200, vector("1")), answering(200, vector("2"))))
		got := ""
		for range want {
			got += string(s.run(AfterCreate).Verdict.Status[:1])
		}
		wantEqual(t, operator+got, operator+want)
		wantEqual(t, api.last().URL.Path, "/api/v1/namespaces/mon/services/http:prom:9090/proxy/api/v1/query")
	}
}

func TestPrometheusValuesCantLeaveTheirStrings(t *testing.T) {
	l := serve(t, answering(200, vector("1")))
	s := askScene(t, "prometheus", fmt.Sprintf(`url: '%s/prom/', condition: {operator: Equal, value: '1'},
  query: 'up{a="{{ .machine.providerID }}", b =~ ''{{ .machine.version }}:.*''}'`, l.URL), l.URL)
	s.target.Machine.Spec.ProviderID = `\"} or '`
	s.want("True")
	wantEqual(t, l.last().URL.Path, "/prom/api/v1/query")
	wantEqual(t, l.last().URL.Query().Get("query"), `up{a="\\\x22} or \x27", b =~ 'v1\\.34\\.0:.*'}`)
}

func TestPrometheusKeepsItsLineWhileAFailingValueDrifts(t *testing.T) {
	s := newSlowScene(t, "{name: a, prometheus: {url: 'http://prom.example', query: up, condition: {operator: LessThan, value: '1'}}}")
	reads := func(value int) result {
		return prometheus{s.list()[0].Spec.Prometheus}.judge(endpoint.Reply{Status: 200, Body: []byte(vector(fmt.Sprint(value)))})
	}
	line := func(value int) string { return fmt.Sprintf(`False got %d for {i="0"}, want less than 1`, value) }
	s.poll("m", "Unknown checking")
	for i := range 30 {
		s.answer(reads(100 + i))
		s.clock.Step(s.poll("m", line(100)).again)
		s.poll("m", line(100))
	}
	s.answer(reads(7))
	s.clock.Step(s.poll("m", line(7)).again)
	s.poll("m", line(7))
	s.answer(reads(0))
	s.poll("m", "True ")
}
