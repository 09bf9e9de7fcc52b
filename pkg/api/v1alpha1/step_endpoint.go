package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Endpoint says what a step calls: a url or a service.
type Endpoint struct {
	// url must be one that the server's --allow-url flag allows. Its path and query may have
	// placeholders such as {{ .node.name }}.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	URL string `json:"url,omitempty"`
	// service is a Service of the workload cluster, which is called through its API server.
	// +optional
	Service *ServiceEndpoint `json:"service,omitempty"`
	// secretName names a Secret in the gate's namespace with the label rollout-gate.io/credentials=true.
	// Its keys are ca.crt, token or username and password, and tls.crt with tls.key. It goes only with url.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')",message="must be lower-case letters, digits, hyphens and dots, and begin and end with a letter or a digit"
	SecretName string `json:"secretName,omitempty"`
	// timeout limits one call, and is at most 1m. The default is 10s.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')",message="must be a duration in h, m, s or ms, such as 90s or 1h30m, with at most 5 digits in each number; a day is 24h"
	Timeout *metav1.Duration `json:"timeout,omitempty"`
	// interval is the time between calls for one Machine, and is at least 1s. After errors it doubles, up to 1m. The default is 10s.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')",message="must be a duration in h, m, s or ms, such as 90s or 1h30m, with at most 5 digits in each number; a day is 24h"
	Interval *metav1.Duration `json:"interval,omitempty"`
}

// ServiceEndpoint is a port of a Service in the workload cluster.
type ServiceEndpoint struct {
	// namespace is the Service's namespace.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="must be lower-case letters, digits and hyphens, and begin and end with a letter or a digit"
	Namespace string `json:"namespace"`
	// name is the Service's name.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="must be lower-case letters, digits and hyphens, and begin and end with a letter or a digit"
	Name string `json:"name"`
	// port is the Service's port.
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`
	// scheme is HTTP, the default, or HTTPS. The API server doesn't verify the Service's certificate.
	// +optional
	Scheme URIScheme `json:"scheme,omitempty"`
	// path begins with /. It may have a query, and placeholders such as {{ .node.name }}.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	Path string `json:"path,omitempty"`
}

// URIScheme is how a Service is spoken to.
//
// +kubebuilder:validation:Enum=HTTP;HTTPS
type URIScheme string

// The schemes.
const (
	URISchemeHTTP  URIScheme = "HTTP"
	URISchemeHTTPS URIScheme = "HTTPS"
)

// HTTPStep passes when an endpoint answers with a status from 200 to 299.
//
// +kubebuilder:validation:ExactlyOneOf=url;service
type HTTPStep struct {
	Endpoint `json:",inline"`
	// method is GET, the default, which looks, or POST, which acts and is done once per Machine or upgrade.
	// +optional
	Method HTTPMethod `json:"method,omitempty"`
}

// HTTPMethod says whether an http step looks or acts.
//
// +kubebuilder:validation:Enum=GET;POST
type HTTPMethod string

const (
	// HTTPMethodGet looks. What it asks about is in the query.
	HTTPMethodGet HTTPMethod = "GET"
	// HTTPMethodPost acts. What it asks for is in a JSON body.
	HTTPMethodPost HTTPMethod = "POST"
)

// PrometheusStep passes when every value of a query's result meets a condition.
// Its url or path is the one before /api/v1/query.
//
// +kubebuilder:validation:ExactlyOneOf=url;service
type PrometheusStep struct {
	Endpoint `json:",inline"`
	// query is PromQL that gives an instant vector or a scalar. Its quoted strings may have
	// placeholders such as {{ .node.name }}.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Query string `json:"query"`
	// condition is what every value must meet. NaN meets none, and makes the step unknown.
	// +required
	Condition Comparison `json:"condition"`
	// emptyResult is what a result with no series means. The default is Unknown.
	// +optional
	EmptyResult EmptyResultPolicy `json:"emptyResult,omitempty"`
	// tenant is sent as the header X-Scope-OrgID, which Mimir and Cortex need.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule="self.matches('^[!-~]+$')",message="must be printable ASCII characters with no spaces"
	Tenant string `json:"tenant,omitempty"`
}

// Comparison compares a measured value with a given one.
type Comparison struct {
	// operator has the measured value on its left.
	// +required
	Operator ComparisonOperator `json:"operator"`
	// value is a decimal number in a string, such as "0.01".
	// +required
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^-?[0-9]+([.][0-9]+)?([eE][-+]?[0-9]{1,2})?$')",message="must be a decimal number, such as 0.01 or 1e-3"
	Value string `json:"value"`
}

// ComparisonOperator is how two numbers are compared.
//
// +kubebuilder:validation:Enum=LessThan;AtMost;Equal;NotEqual;AtLeast;GreaterThan
type ComparisonOperator string

// The operators.
const (
	ComparisonLessThan    ComparisonOperator = "LessThan"
	ComparisonAtMost      ComparisonOperator = "AtMost"
	ComparisonEqual       ComparisonOperator = "Equal"
	ComparisonNotEqual    ComparisonOperator = "NotEqual"
	ComparisonAtLeast     ComparisonOperator = "AtLeast"
	ComparisonGreaterThan ComparisonOperator = "GreaterThan"
)

// EmptyResultPolicy is what a query with no series means.
//
// +kubebuilder:validation:Enum=Unknown;Fail;Pass
type EmptyResultPolicy string

const (
	// EmptyResultUnknown waits for data, as from a Node that hasn't been scraped yet.
	EmptyResultUnknown EmptyResultPolicy = "Unknown"
	// EmptyResultFail fails the step.
	EmptyResultFail EmptyResultPolicy = "Fail"
	// EmptyResultPass suits a query that lists what is wrong, such as firing alerts.
	EmptyResultPass EmptyResultPolicy = "Pass"
)
