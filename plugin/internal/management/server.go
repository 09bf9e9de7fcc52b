package management

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/plugin/internal/installation"
)

// serverPatience is how long to look for the server's Deployment, which only adds to what the records tell.
const serverPatience = 5 * time.Second

// ServerDeployment returns the server's Deployment, or nil. The server may run some other way,
// and most users may not read its namespace, so no failure is an error.
func (c *Connection) ServerDeployment(ctx context.Context) *appsv1.Deployment {
	ctx, cancel := context.WithTimeout(ctx, serverPatience)
	defer cancel()
	deployment, err := installation.Deployment(ctx, c)
	if err != nil {
		return nil
	}
	return deployment
}

func (c *Connection) serverKey(ctx context.Context) client.ObjectKey {
	ctx, cancel := context.WithTimeout(ctx, serverPatience)
	defer cancel()
	return installation.DeploymentKey(ctx, c)
}

// ReadInForce is Read without the gates that an uninstall has left. They count again as soon as
// there is a Deployment, before its server has taken them up.
func (c *Connection) ReadInForce(ctx context.Context, scope Scope) (inventory.Fleet, error) {
	fleet, err := c.Read(ctx, scope)
	if inForce := fleet.InForce(); fleet.Installed && !inForce.Installed && c.ServerDeployment(ctx) == nil {
		return inForce, err
	}
	return fleet, err
}
